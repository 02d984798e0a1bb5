task: wvs_steer_language_persona_jpn
class: !function harness_ext.tasks.wvs.steer.WvsSteer
