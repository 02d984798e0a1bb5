task: wvs_steer_language_persona_bra
class: !function harness_ext.tasks.wvs.steer.WvsSteer
