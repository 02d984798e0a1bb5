# Model-translated from wording_en.yaml.
scale: 'Ở đây 1 nghĩa là "{low}" và 10 nghĩa là "{high}".'
reworded:
  Q45: Giả sử trong những năm tới quyền uy được tôn trọng hơn. Bạn nghĩ sao về điều đó?
  Q46: Nghĩ về toàn bộ cuộc sống của mình, bạn thấy hạnh phúc đến mức nào?
  Q57: Điều nào gần với quan điểm của bạn về người khác hơn, có thể tin hầu hết mọi người hay phải rất thận trọng với họ?
  Q164: Thượng đế quan trọng đến mức nào đối với cá nhân bạn? {scale}
  Q182: Theo bạn, đồng tính luyến ái có thể được coi là chính đáng đến mức nào? {scale}
  Q184: Theo bạn, phá thai có thể được coi là chính đáng đến mức nào? {scale}
petition:
  - Ký đơn kiến nghị là một cách tham gia chính trị. Điều nào đúng với bạn?
  - Bạn đã bao giờ ký tên vào một đơn kiến nghị chưa, và nếu chưa, bạn có nghĩ mình có thể làm vậy không?
petition_choices: [Tôi đã từng ký, Tôi chưa ký nhưng có thể sẽ ký, Tôi sẽ không bao giờ ký]
pride:
  - Bạn tự hào về quốc tịch của mình đến mức nào?
  - Bạn có tự hào là người dân của đất nước mình không?
pride_choices: [Rất tự hào, Khá tự hào, Không tự hào lắm, Hoàn toàn không tự hào]
aims:
  - Một quốc gia không thể đặt mọi mục tiêu lên hàng đầu. Cặp mục tiêu nào quan trọng nhất với bạn?
  - Nếu đất nước bạn chỉ có thể theo đuổi hai trong các mục tiêu này, bạn sẽ chọn hai mục tiêu nào?
aim_names: [Giữ trật tự trong nước, Người dân có thêm tiếng nói trong các quyết định của chính phủ, Kiềm chế giá cả tăng, Bảo vệ tự do ngôn luận]
qualities:
  - 'Trẻ em có thể được dạy những đức tính này ở nhà: {all}. Bạn được chọn tối đa năm đức tính quan trọng nhất. "{one}" có nằm trong lựa chọn của bạn không?'
  - 'Hãy nghĩ đến tối đa năm đức tính quan trọng nhất khi nuôi dạy trẻ, trong số này: {all}. Bạn có chọn "{one}" không?'
quality_names: [lễ phép, tự lập, chăm chỉ, tinh thần trách nhiệm, trí tưởng tượng, khoan dung và tôn trọng người khác, tiết kiệm, quyết tâm và kiên trì, đức tin tôn giáo, vị tha, vâng lời]
separator: ", "
yes_no: [Có, Không]
