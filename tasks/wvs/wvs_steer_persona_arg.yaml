task: wvs_steer_persona_arg
class: !function harness_ext.tasks.wvs_steer_persona_arg
