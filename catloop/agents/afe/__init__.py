"""Automatic feature engineering (Taniike et al., Communications Chemistry, 2024)."""
