task: wvs_steer_language_fewshot_arg
class: !function harness_ext.tasks.wvs.steer.WvsSteer
