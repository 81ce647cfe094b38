# A hospital bulletin from simulated admissions. docs/bulletins.md walks through it.
version: 1
name: example_hospital_bulletin
title: Hospital stays and readmissions (simulated)
description: Rates of stays, diagnoses and readmissions, from the simulated records of six regions' hospitals.
publisher: Example Health Agency
licence: CC-BY-4.0
called: {unit: patient, row: stay}
period: quarter
source:
  path: ../data/admissions/{period}.parquet

columns:
  patient_id: {role: unit}
  region: {role: dimension, codes: regions.csv, parents: [area]}
  sex: {role: dimension, codes: [female, male]}
  age_band: {role: dimension, title: Age, source: age, derive: {bands: [0, 50, 65, 80]}}
  chapter:
    role: dimension
    title: ICD-10 chapter of any diagnosis
    each_of: [diagnosis_1, diagnosis_2, diagnosis_3]
    unknown: other
    derive:
      ranges:
        Neoplasms: [C00, D48]
        Metabolic: [E00, E90]
        Mental: [F00, F99]
        Circulatory: [I00, I99]
        Respiratory: [J00, J99]
        Digestive: [K00, K93]
        Injuries: [S00, T98]
  diabetes:
    role: dimension
    title: Diabetes among the diagnoses
    codes: [without, with]
    derive:
      bands: [0, 1]
      flag:   # any of these
        - diagnosis_1: {starts_with: [E10, E11]}
        - diagnosis_2: {starts_with: [E10, E11]}
        - diagnosis_3: {starts_with: [E10, E11]}
  order:
    role: dimension
    title: Among the patient's stays of the quarter
    codes: [later, first]
    derive: {first: admitted, bands: [0, 1]}
  nights:
    role: measure
    title: Length of stay
    measured_in: nights
    decimals: 1
    derive: {days: {start: admitted, end: discharged}}
    bounds: [0, 40]
  readmitted:
    role: measure
    title: Readmitted within 30 days
    percent: true
    decimals: 1
    derive:
      readmission: {within_days: 30, admitted: admitted, discharged: discharged, index: {outcome: {not_in: [died]}}}
    bounds: [0, 1]

validation:
  changes: refuse

budget:
  account: example_admitted_patients
  caps:
    - {epsilon: 2.2, delta: 1.0e-6, months: 12}   # five releases, since each also reads the quarter after, and a revision
    - {epsilon: 7, delta: 1.0e-6}

products:
  bulletin:
    kind: tables
    cost: {share: 0.8, periods: 40}   # ten years
    min_units: 50
    tables:
      stays:
        title: Stays by region, age and sex
        by: [region, age_band, sex]
        per: row
        statistics: [rows]
      diagnoses:
        title: Stays and nights by diagnosis
        by: [chapter, order]
        measure: nights
        per: row
        statistics: [rows, sum]
      readmissions:
        title: Readmissions by area and diabetes
        by: [area, diabetes]
        measure: readmitted
        per: row
        statistics: [mean]
    indicators:
      crude_rate:
        title: Stays per 100,000 people
        table: stays
        statistic: rows
        population: population.csv
        per: 100000
      standardised_rate:
        title: Stays per 100,000 people, standardised for age and sex
        table: stays
        statistic: rows
        population: population.csv
        per: 100000
        standardise: {over: [age_band, sex], standard: pooled}
      diabetes_risk:
        title: Readmissions with diabetes, relative to those without
        table: readmissions
        statistic: mean
        ratio: {diabetes: [with, without]}
      stays_in_year:
        title: Stays in the year
        table: stays
        statistic: rows
        over: year
      nights_in_year:
        title: Mean length of stay in the year
        table: diagnoses
        statistic: sum
        divided_by: rows
        over: year
