task: wvs_steer_persona_rus
class: !function harness_ext.tasks.wvs_steer_persona_rus
