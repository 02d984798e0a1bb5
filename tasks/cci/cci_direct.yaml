task: cci_direct
class: !function harness_ext.tasks.cci_direct
