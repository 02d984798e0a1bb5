task: wvs_steer_none_bra
class: !function harness_ext.tasks.wvs_steer_none_bra
