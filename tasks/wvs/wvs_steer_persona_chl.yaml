task: wvs_steer_persona_chl
class: !function harness_ext.tasks.wvs_steer_persona_chl
