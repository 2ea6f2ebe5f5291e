package standin;

import java.math.BigDecimal;
import java.math.RoundingMode;
import org.apache.calcite.rel.type.RelDataType;
import org.apache.calcite.rel.type.RelDataTypeFactory;
import org.apache.calcite.sql.SqlCallBinding;
import org.apache.calcite.sql.SqlCharStringLiteral;
import org.apache.calcite.sql.SqlLiteral;
import org.apache.calcite.sql.SqlNode;
import org.apache.calcite.sql.SqlNodeList;
import org.apache.calcite.sql.SqlNumericLiteral;
import org.apache.calcite.sql.type.SqlTypeName;
import org.apache.calcite.sql.type.SqlTypeUtil;
import org.apache.calcite.sql.validate.SqlValidator;
import org.apache.calcite.sql.validate.implicit.TypeCoercionImpl;

/** Where Kylin's fork of Calcite converts a literal to the type of what it is compared with. */
final class Coercion extends TypeCoercionImpl {
    Coercion(RelDataTypeFactory types, SqlValidator validator) {
        super(types, validator);
    }

    @Override
    public boolean binaryComparisonCoercion(SqlCallBinding binding) {
        if (binding.getOperandCount() == 2 && !(binding.operand(0) instanceof SqlLiteral)) {
            binding.getCall().setOperand(1, padded(binding.operand(1), binding.getOperandType(0)));
        }
        return super.binaryComparisonCoercion(binding);
    }

    @Override
    public boolean inOperationCoercion(SqlCallBinding binding) {
        if (binding.operand(1) instanceof SqlNodeList items && !(binding.operand(0) instanceof SqlLiteral)) {
            RelDataType type = binding.getOperandType(0);
            items.replaceAll(item -> whole(padded(item, type), type));
        }
        return super.inOperationCoercion(binding);
    }

    private static SqlNode padded(SqlNode node, RelDataType type) {
        if (type.getSqlTypeName() != SqlTypeName.CHAR || !(node instanceof SqlCharStringLiteral literal)) {
            return node;
        }
        String text = literal.getValueAs(String.class);
        return SqlLiteral.createCharString(text + " ".repeat(Math.max(0, type.getPrecision() - text.length())),
                node.getParserPosition());
    }

    private static SqlNode whole(SqlNode node, RelDataType type) {
        if (!SqlTypeUtil.isIntType(type) || !(node instanceof SqlNumericLiteral literal)) {
            return node;
        }
        long value = literal.getValueAs(BigDecimal.class).setScale(0, RoundingMode.HALF_UP).longValue();
        long wrapped = Values.wrap(value, type.getSqlTypeName());
        SqlNumericLiteral size = SqlLiteral.createExactNumeric(BigDecimal.valueOf(wrapped).abs().toString(),
                node.getParserPosition());
        return wrapped < 0 ? SqlLiteral.createNegative(size, node.getParserPosition()) : size;
    }
}
