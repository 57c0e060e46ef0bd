# A ligand L binds to receptors R, and the cell takes the complex C in. A signal that is proportional to C is measured
# at two doses. The model is invented, and the measurements are its values at the nominal parameters, rounded.
format_version: 1
parameter_file: receptor_parameters.tsv
problems:
  - sbml_files: [receptor_model.xml]
    condition_files: [receptor_conditions.tsv]
    observable_files: [receptor_observables.tsv]
    measurement_files: [receptor_measurements.tsv]
