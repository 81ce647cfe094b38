# Simulated hospital stays, with the patient as the unit. `veilpress up` and `veilpress demo` write its extracts.
version: 1
name: example_health
title: Hospital stays by diagnosis, age and sex (simulated)
period: quarter
source:
  path: ../data/health/{period}.parquet

columns:
  patient_id: {role: unit}
  sex: {role: dimension, codes: [female, male]}
  age_band:
    role: dimension
    derive: {age: {born: birth_date, at: admitted}, bands: [0, 50, 65, 80]}
  chapter:
    role: dimension
    title: ICD-10 chapter
    source: diagnosis
    unknown: other
    derive:
      ranges:
        Neoplasms: [C00, D48]
        Metabolic: [E00, E90]
        Mental: [F00, F99]
        Circulatory: [I00, I99]
        Respiratory: [J00, J99]
        Digestive: [K00, K93]
        Musculoskeletal: [M00, M99]
        Injuries: [S00, T98]
  nights:
    role: measure
    title: Length of stay
    derive: {days: {start: admitted, end: discharged}}
    bounds: [0, 40]
  cost: {role: measure, bounds: [200, 100000], scale: log}
  readmission:
    role: measure
    title: Readmitted within 30 days
    derive: {flag: {readmitted: "yes"}}
    bounds: [0, 1]

validation:
  changes: refuse

budget:
  account: example_patients
  caps:
    - {epsilon: 7, delta: 1.0e-6}
  allowance: {share: 0.75}   # each patient spends this only in the quarters in which they have a stay

products:
  hospital:
    kind: tables
    cost: {share: 0.05, periods: 40, allowance: 0.08}   # ten years and three revisions; a fifth of the cap is left
    min_units: 50
    tables:
      stays:   # patients, stays and the mean length of stay
        by: [chapter, age_band, sex]
        measure: nights
        per: row
        statistics: [units, rows, mean]
      costs:
        by: [chapter, age_band]
        measure: cost
        per: row
        statistics: [p25, p50, p75]
      readmissions:   # the mean of a flag is a rate
        by: [chapter, age_band]
        measure: readmission
        per: row
        statistics: [mean]
