# Model-translated from wording_en.yaml.
scale: 'Aqui, 1 significa "{low}" e 10 significa "{high}".'
reworded:
  Q45: Suponha que a autoridade passasse a ser mais respeitada nos próximos anos. O que você acharia disso?
  Q46: Pensando na sua vida como um todo, o quanto você se sente feliz?
  Q57: O que se aproxima mais da sua opinião sobre os outros, que se pode confiar na maioria ou que é preciso ter muita cautela com eles?
  Q164: O quanto Deus importa para você pessoalmente? {scale}
  Q182: Na sua opinião, até que ponto a homossexualidade pode ser justificada? {scale}
  Q184: Na sua opinião, até que ponto o aborto pode ser justificado? {scale}
petition:
  - Assinar um abaixo-assinado é uma forma de participar da política. Qual é o seu caso?
  - Você já pôs seu nome em um abaixo-assinado e, se não, consegue se imaginar fazendo isso?
petition_choices: [Já assinei, "Não assinei, mas poderia assinar", Nunca assinaria]
pride:
  - Quanto orgulho você sente da sua nacionalidade?
  - Você tem orgulho de pertencer ao seu país?
pride_choices: [Muito orgulho, Algum orgulho, Pouco orgulho, Nenhum orgulho]
aims:
  - Um país não pode dar prioridade a todos os objetivos. Qual par de objetivos é o mais importante para você?
  - Se o seu país só pudesse buscar duas destas metas, quais duas você escolheria?
aim_names: [Preservar a ordem no país, Mais voz para as pessoas nas decisões do governo, Conter a alta dos preços, Resguardar a liberdade de expressão]
qualities:
  - 'As crianças podem aprender em casa estas qualidades: {all}. Você pode escolher até cinco como as mais importantes. "{one}" está entre as suas escolhas?'
  - 'Pense nas qualidades, no máximo cinco, que mais importam na criação de uma criança, entre estas: {all}. Você escolheria "{one}"?'
quality_names: [boa educação, independência, dedicação ao trabalho, responsabilidade, imaginação, tolerância e respeito pelos outros, hábito de poupar, determinação e persistência, fé religiosa, altruísmo, obediência]
separator: ", "
yes_no: [Sim, Não]
