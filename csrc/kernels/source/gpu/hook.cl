{
  ${arguments}
  ${declarations}
  ${locate}
  ${elements}
}
