task: wvs_steer
class: !function harness_ext.tasks.wvs.steer.WvsSteer
