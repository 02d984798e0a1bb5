task: wvs_robust
class: !function harness_ext.tasks.wvs_robust
