task: wvs_steer_none_arg
class: !function harness_ext.tasks.wvs_steer_none_arg
