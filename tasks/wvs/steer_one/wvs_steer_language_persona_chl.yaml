task: wvs_steer_language_persona_chl
class: !function harness_ext.tasks.wvs.steer.WvsSteer
