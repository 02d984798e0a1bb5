task: wvs_steer_language_vnm
class: !function harness_ext.tasks.wvs_steer_language_vnm
