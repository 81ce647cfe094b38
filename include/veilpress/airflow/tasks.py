"""The operators under the short names that copies of version 0.1's `dags/releases.py` use."""

from veilpress.airflow import operators

Prepare = operators.PrepareOperator
WaitForExtract = operators.WaitForExtractOperator
Ingest = operators.IngestOperator
Validate = operators.ValidateOperator
Preview = operators.PreviewOperator
Charge = operators.ChargeOperator
Measure = operators.MeasureOperator
Estimate = operators.EstimateOperator
Publish = operators.PublishOperator
Clean = operators.CleanOperator
