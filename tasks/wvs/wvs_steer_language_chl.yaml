task: wvs_steer_language_chl
class: !function harness_ext.tasks.wvs_steer_language_chl
