"""Moving in from Airflow: importing an installation, and comparing with it."""
