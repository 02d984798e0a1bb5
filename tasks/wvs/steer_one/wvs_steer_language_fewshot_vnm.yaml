task: wvs_steer_language_fewshot_vnm
class: !function harness_ext.tasks.wvs.steer.WvsSteer
