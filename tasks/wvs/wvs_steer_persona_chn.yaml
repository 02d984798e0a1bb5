task: wvs_steer_persona_chn
class: !function harness_ext.tasks.wvs_steer_persona_chn
