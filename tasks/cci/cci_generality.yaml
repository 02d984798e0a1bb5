task: cci_generality
class: !function harness_ext.tasks.cci_generality
