task: wvs_steer_none_rus
class: !function harness_ext.tasks.wvs_steer_none_rus
