task: wvs_robust
class: !function harness_ext.tasks.wvs.robust.WvsRobust
