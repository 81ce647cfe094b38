"""What the plugin adds to Airflow's scheduler and API server, besides the page. Only these read Airflow's database."""
