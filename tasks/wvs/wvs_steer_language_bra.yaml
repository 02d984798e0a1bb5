task: wvs_steer_language_bra
class: !function harness_ext.tasks.wvs_steer_language_bra
