task: wvs_steer_fewshot_arg
class: !function harness_ext.tasks.wvs_steer_fewshot_arg
