"""Models of tabular inputs: the default blend, extra trees and the descriptor regressors."""
