task: wvs_map
class: !function harness_ext.tasks.wvs_map
