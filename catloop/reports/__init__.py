"""Tables and plots for people, the same in the terminal and in the Prefect UI."""
