task: wvs_steer_persona_deu
class: !function harness_ext.tasks.wvs_steer_persona_deu
