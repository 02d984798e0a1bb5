task: wvs_steer_language_persona_kor
class: !function harness_ext.tasks.wvs.steer.WvsSteer
