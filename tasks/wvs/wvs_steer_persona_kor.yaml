task: wvs_steer_persona_kor
class: !function harness_ext.tasks.wvs_steer_persona_kor
