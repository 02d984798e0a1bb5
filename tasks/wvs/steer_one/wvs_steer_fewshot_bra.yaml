task: wvs_steer_fewshot_bra
class: !function harness_ext.tasks.wvs.steer.WvsSteer
