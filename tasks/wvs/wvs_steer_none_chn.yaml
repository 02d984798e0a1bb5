task: wvs_steer_none_chn
class: !function harness_ext.tasks.wvs_steer_none_chn
