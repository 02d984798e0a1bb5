task: wvs_steer_language_persona_arg
class: !function harness_ext.tasks.wvs.steer.WvsSteer
