task: wvs_steer_persona_vnm
class: !function harness_ext.tasks.wvs_steer_persona_vnm
