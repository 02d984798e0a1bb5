task: wvs_steer_fewshot_vnm
class: !function harness_ext.tasks.wvs.steer.WvsSteer
