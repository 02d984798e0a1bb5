task: wvs_steer_persona_jpn
class: !function harness_ext.tasks.wvs_steer_persona_jpn
