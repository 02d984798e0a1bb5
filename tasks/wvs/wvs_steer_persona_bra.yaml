task: wvs_steer_persona_bra
class: !function harness_ext.tasks.wvs_steer_persona_bra
