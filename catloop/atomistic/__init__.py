"""Structure files, and the structures that catloop builds."""
