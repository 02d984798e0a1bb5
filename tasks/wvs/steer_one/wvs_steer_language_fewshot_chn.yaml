task: wvs_steer_language_fewshot_chn
class: !function harness_ext.tasks.wvs.steer.WvsSteer
