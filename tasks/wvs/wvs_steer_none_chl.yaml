task: wvs_steer_none_chl
class: !function harness_ext.tasks.wvs_steer_none_chl
