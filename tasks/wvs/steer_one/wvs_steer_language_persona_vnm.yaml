task: wvs_steer_language_persona_vnm
class: !function harness_ext.tasks.wvs.steer.WvsSteer
