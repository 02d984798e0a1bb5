task: wvs_steer_language_fewshot_rus
class: !function harness_ext.tasks.wvs.steer.WvsSteer
