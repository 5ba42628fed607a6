# A site's cohort file, for a challenge on the RADCURE clinical table. It reads the 215 patients of
# MD Anderson's HNSCC collection (Grossberg et al., doi:10.7937/k9/tcia.2020.a8sh-7363, CC BY-NC 3.0).
challenge: radcure
endpoint: death from any cause
origin: diagnosis
absent: [ecog]

data:
  table: hnscc_atlas_215.csv
  id: TCIA code
  outcome:
    time: {column: Survival (months), unit: months}
    event: {column: Alive or Dead, occurred: [Dead], censored: [Alive]}
  features:
    age: {column: Age}
    sex: {column: Sex}
    hpv: {column: HPV status}
    dose: {column: RT Total Dose (Gy), unit: Gy}
    site:
      column: Site
      levels:
        Oropharynx: Oropharynx
        Nasopharynx: Nasopharynx
        Hypopharynx: Hypopharynx
        Larynx: Glottis
        Lip & Oral Cavity: Oral cavity
        Paranasal Sinus: Sinus
      missing: [CUP]
    t_stage:
      column: T
      levels: {T0-2: [In situ, 0, 1, 2], T3-4: [3, 3a, 4, 4a, 4b]}
    n_stage:
      column: N
      levels: {N0: 0, N1: 1, N2: [2, 2a, 2b, 2c], N3: 3}
    stage:
      column: Stage
      levels: {0-II: [I, II], III: III, IV: [IVA, IVB]}
    chemotherapy:
      column: Received Concurrent Chemoradiotherapy?
      levels: {given: Yes, not given: No}
