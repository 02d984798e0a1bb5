task: wvs_steer_language_arg
class: !function harness_ext.tasks.wvs_steer_language_arg
