task: wvs_steer_none_vnm
class: !function harness_ext.tasks.wvs_steer_none_vnm
