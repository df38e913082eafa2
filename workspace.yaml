load_from:
  - python_module:
      module_name: optmatch_pipelines.code_location
      location_name: optmatch
