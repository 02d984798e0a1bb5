task: wvs_steer_persona_ury
class: !function harness_ext.tasks.wvs_steer_persona_ury
