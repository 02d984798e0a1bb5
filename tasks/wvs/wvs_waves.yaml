task: wvs_waves
class: !function harness_ext.tasks.wvs_waves
