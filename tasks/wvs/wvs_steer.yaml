task: wvs_steer
class: !function harness_ext.tasks.wvs_steer
