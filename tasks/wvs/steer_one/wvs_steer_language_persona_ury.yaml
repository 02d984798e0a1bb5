task: wvs_steer_language_persona_ury
class: !function harness_ext.tasks.wvs.steer.WvsSteer
