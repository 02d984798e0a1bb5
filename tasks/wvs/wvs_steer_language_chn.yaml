task: wvs_steer_language_chn
class: !function harness_ext.tasks.wvs_steer_language_chn
