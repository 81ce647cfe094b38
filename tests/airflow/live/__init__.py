"""Tests under one running Airflow, in the production shape. They share it, and each may run alone."""
